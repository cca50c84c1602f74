export const EXIT = { completed: 0, failed: 1, error: 2, cancelled: 3, waiting: 4, detached: 130 } as const;
