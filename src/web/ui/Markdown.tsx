// Markdown becomes elements by way of markdown-it's tokens, so no string is ever parsed as HTML.
import markdownIt, { type Token } from 'markdown-it';
import { type ComponentChild, Fragment, h } from 'preact';
import { useRef } from 'preact/hooks';

const parser = markdownIt({ html: false, linkify: true });
parser.linkify.set({ fuzzyLink: false });

/** More text can still change the last blocks: a line can turn into a heading, a table or part of a list. */
const OPEN_BLOCKS = 2;

/** While a text streams, only its open blocks are parsed and drawn again. */
export function Markdown({ text, streaming }: { text: string; streaming?: boolean }) {
  const closed = useRef({ source: '', elements: [] as ComponentChild[] });
  if (!streaming || !text.startsWith(closed.current.source)) closed.current = { source: '', elements: [] };

  const rest = text.slice(closed.current.source.length);
  const tokens = parser.parse(rest, {});
  const elements = [...closed.current.elements, ...elementsOf(tokens)];
  const openFromLine = tokens.filter(({ level, nesting }) => level === 0 && nesting >= 0).at(-OPEN_BLOCKS)?.map?.[0];
  if (openFromLine) {
    const lines = rest.split(/(?<=\n|\r(?!\n))/, openFromLine);
    closed.current = { source: closed.current.source + lines.join(''), elements: elements.slice(0, -OPEN_BLOCKS) };
  }
  return <div class={streaming ? 'markdown streaming' : 'markdown'}>{elements}</div>;
}

function elementsOf(tokens: Token[]): ComponentChild[] {
  const outer: { opener: Token; siblings: ComponentChild[] }[] = [];
  let elements: ComponentChild[] = [];
  for (const token of tokens) {
    if (token.nesting === 1) {
      outer.push({ opener: token, siblings: elements });
      elements = [];
      continue;
    }
    const parent = token.nesting === -1 ? outer.pop() : undefined;
    if (parent) {
      parent.siblings.push(container(parent.opener, elements));
      elements = parent.siblings;
    } else elements.push(leaf(token));
  }
  return elements;
}

function container(token: Token, children: ComponentChild[]): ComponentChild {
  if (token.hidden) return h(Fragment, null, children);
  switch (token.type) {
    case 'link_open':
      return link(token.attrGet('href'), children);
    case 'heading_open':
      // The page's own headings take the first two levels.
      return h(`h${Math.min(token.tag === 'h1' ? 3 : Number(token.tag[1]) + 1, 6)}`, null, children);
    case 'table_open':
      return <div class="scrolls">{h('table', null, children)}</div>;
    default:
      return h(token.tag, Object.fromEntries(token.attrs ?? []), children);
  }
}

function leaf(token: Token): ComponentChild {
  switch (token.type) {
    case 'inline':
      return elementsOf(token.children ?? []);
    case 'fence':
    case 'code_block':
      return <pre>{token.content}</pre>;
    case 'code_inline':
      return <code>{token.content}</code>;
    case 'image':
      // Loading it would tell a stranger whatever the model put in the address.
      return link(token.attrGet('src'), `[image${token.content && `: ${token.content}`}]`);
    case 'softbreak':
    case 'hardbreak':
      return <br />;
    case 'hr':
      return <hr />;
    default:
      return token.content;
  }
}

/** A relative address would lead into the console itself, so it stays text. */
function link(href: unknown, children: ComponentChild): ComponentChild {
  if (typeof href !== 'string' || !/^(https?:\/\/|mailto:)/i.test(href)) return <span>{children}</span>;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}
