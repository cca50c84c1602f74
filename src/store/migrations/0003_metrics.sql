-- What all workers have counted, ever. Each adds its own counts every second.
create table metrics (
  series text primary key,
  value float8 not null
) with (fillfactor = 50);
