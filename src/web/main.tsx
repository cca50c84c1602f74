import '@fontsource-variable/instrument-sans/wght.css';
import '@fontsource-variable/instrument-sans/wght-italic.css';
import '@fontsource-variable/jetbrains-mono/wght.css';
import '@fontsource-variable/newsreader/wght.css';
import { render } from 'preact';
import { App } from './App.tsx';
import { adoptLinkedKey, theme } from './session.ts';

adoptLinkedKey();
addEventListener('hashchange', adoptLinkedKey);
theme.watch((chosen) => document.documentElement.setAttribute('data-theme', chosen));
render(<App />, document.body);
