interface Props {
  cursor: string | undefined;
  next: string | null;
  /** The address of the page at a cursor; the empty one is the first page. */
  hrefAt(cursor: string): string;
  labels: [first: string, next: string];
}

export function Pager({ cursor, next, hrefAt, labels }: Props) {
  if (!cursor && !next) return null;
  return (
    <div class="pager">
      {cursor && <a href={hrefAt('')}>{labels[0]}</a>}
      {next && <a href={hrefAt(next)}>{labels[1]}</a>}
    </div>
  );
}
