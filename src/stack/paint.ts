import { styleText } from 'node:util';

export const paint = (style: 'bold' | 'dim' | 'red' | 'green', text: string): string =>
  process.stdout.isTTY && !process.env.NO_COLOR ? styleText(style, text) : text;
