# Temporal and Postgres in containers, for those who would rather not have `holdfast up` run them:
#
#   export POSTGRES_PASSWORD=$(openssl rand -hex 16)
#   docker compose -f temporal-dev.yml up -d
#   export DATABASE_URL=postgres://holdfast:$POSTGRES_PASSWORD@127.0.0.1:5432/holdfast TEMPORAL_ADDRESS=127.0.0.1:7233
#
# `holdfast up` reads both commands from here and adds its own addresses and files.
name: holdfast

services:
  temporal:
    image: temporalio/temporal:1.7.0
    command:
      - server
      - start-dev
      - --ip=0.0.0.0
      - --db-filename=/home/temporal/temporal.db
      - --search-attribute=HoldfastOwner=Keyword
      - --search-attribute=HoldfastModel=Keyword
      - --sqlite-pragma=journal_mode=WAL
      - --dynamic-config-value=system.enableActivityEagerExecution=true
      - --dynamic-config-value=history.transferProcessorMaxPollRPS=1000
      - --dynamic-config-value=history.timerProcessorMaxPollRPS=1000
      # Each worker that dies in the same workflow task would otherwise double the wait, up to 10 minutes.
      - --dynamic-config-value=history.workflowTaskRetryMaxInterval="3s"
      - --dynamic-config-value=matching.numTaskqueueReadPartitions=1
      - --dynamic-config-value=matching.numTaskqueueWritePartitions=1
    ports:
      - 127.0.0.1:7233:7233
      - 127.0.0.1:8233:8233
    volumes:
      - temporal:/home/temporal
    restart: unless-stopped

  postgres:
    image: postgres:17
    command:
      - postgres
      - --max_connections=300
      - --fsync=on
      - --synchronous_commit=on
      - --max_wal_size=2GB
      - --random_page_cost=1.1
      - --jit=off
    environment:
      POSTGRES_USER: holdfast
      # Postgres refuses to start for the first time without one.
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    ports:
      - 127.0.0.1:5432:5432
    volumes:
      - postgres:/var/lib/postgresql/data
    restart: unless-stopped

volumes:
  temporal:
  postgres:
