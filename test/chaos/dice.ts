import { hash } from 'node:crypto';

export type Dice = ReturnType<typeof dice>;

/** Random choices that follow from `name` alone, so that one user of them cannot shift another's. */
export function dice(name: string) {
  let rolls = 0;
  const roll = () => hash('sha256', `${name}/${rolls++}`, 'buffer').readUInt32BE() / 2 ** 32;
  const between = (least: number, most: number) => least + Math.floor(roll() * (most - least + 1));
  return {
    between,
    chance: (probability: number) => roll() < probability,
    weighted<Choice extends string>(weights: Record<Choice, number>): Choice {
      const lots = Object.entries<number>(weights).flatMap(([choice, weight]) => Array(weight).fill(choice));
      return lots[between(0, lots.length - 1)];
    },
  };
}
