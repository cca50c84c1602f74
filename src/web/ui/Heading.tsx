import { useEffect, useRef } from 'preact/hooks';
import { useTitle } from '../route.ts';

/** Names the page and takes the focus, so that keyboards and screen readers start from it as after a page load. */
export function Heading({ text, title = text }: { text: string; title?: string }) {
  const heading = useRef<HTMLHeadingElement>(null);
  useTitle(title);
  useEffect(() => {
    if (document.activeElement === document.body) heading.current?.focus();
  }, []);
  return (
    <h1 ref={heading} tabIndex={-1}>
      {text}
    </h1>
  );
}
