const PATHS = {
  alert: 'M8 2.2 14.2 13H1.8zM8 6.5v3M8 11.3v.1',
  back: 'M10 3 5 8l5 5',
  check: 'm3.5 8.5 3 3 6-7',
  chevron: 'm6 4 4 4-4 4',
  clock: 'M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M8 5v3l2 1.5',
  close: 'm4 4 8 8M12 4l-8 8',
  download: 'M8 2.5v8M4.5 7 8 10.5 11.5 7M3 13.5h10',
  external: 'M6.5 3.5h-3v9h9v-3M9.5 2.5h4v4M13.5 2.5 8 8',
  file: 'M4 2h5l3 3v9H4zM9 2v3h3',
  folder: 'M2 3.5h4.2L7.7 5H14v7.5H2z',
  fork: 'M4.5 2.5v11M4.5 5c0 3 7 1.5 7 5v3.5',
  image: 'M2.5 3h11v10h-11zM2.5 11l3.5-3.5 3 3 1.5-1.5 3 3M10.5 6v.1',
  pencil: 'm3 13 .6-3L11 2.6 13.4 5 6 12.4zM9.5 4l2.5 2.5',
  person: 'M8 2.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5M3 13.5c.5-2.3 2.4-3.5 5-3.5s4.5 1.2 5 3.5',
  plug: 'M6 2v3M10 2v3M4 5h8v2.5a4 4 0 0 1-8 0zM8 11.5V14',
  resume: 'M13 8a5 5 0 1 1-1.7-3.8M12 1.8v3H9',
  rewind: 'M5.5 3 2.5 6l3 3M2.5 6H10a3.5 3.5 0 0 1 0 7H7',
  search: 'M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.3 10.3 14 14',
  send: 'M8 13V3M3.5 7.5 8 3l4.5 4.5',
  stop: 'M4 4h8v8H4z',
  terminal: 'm3 4.5 3.5 3.5L3 11.5M8.5 12H13',
  trash: 'M3 4.5h10M6.5 4.5v-2h3v2M4.5 4.5l.5 9h6l.5-9',
  upload: 'M8 10.5v-8M4.5 6 8 2.5 11.5 6M3 13.5h10',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
