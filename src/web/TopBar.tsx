import mark from './mark.svg';
import { outages } from './requests.ts';
import { dashboardHref } from './route.ts';
import { apiKey, signature, theme } from './session.ts';
import { useStore } from './store.ts';
import { Icon } from './ui/Icon.tsx';

export function TopBar() {
  const offline = useStore(outages) > 0;
  return (
    <header class="top-bar">
      <a class="brand" href={dashboardHref()}>
        <img src={mark} alt="" width="24" height="24" />
        Holdfast
      </a>
      <div role="status">{offline && <span class="offline">Offline. Reconnecting…</span>}</div>
      <button type="button" class="quiet" popovertarget="settings">
        <Icon name="person" />
        <span class="label">Settings</span>
      </button>
      <Settings />
    </header>
  );
}

function Settings() {
  return (
    <div id="settings" popover="auto">
      <label>
        Your name, recorded with your decisions
        <input
          type="text"
          maxLength={256}
          placeholder="console"
          value={useStore(signature)}
          onInput={(event) => signature.set(event.currentTarget.value)}
        />
      </label>
      <label>
        Theme
        <select value={useStore(theme)} onChange={(event) => theme.set(event.currentTarget.value)}>
          <option value="">As the system</option>
          <option value="light">Light</option>
          <option value="dark">Dark</option>
        </select>
      </label>
      <button type="button" onClick={() => apiKey.set('')}>
        Sign out
      </button>
    </div>
  );
}
