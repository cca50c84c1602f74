import { useState } from 'preact/hooks';
import mark from './mark.svg';
import { useAction } from './requests.ts';
import { useTitle } from './route.ts';
import { apiKey, connect, signedOutBecause } from './session.ts';
import { useStore } from './store.ts';
import { Problem } from './ui/Problem.tsx';

export function SignIn() {
  useTitle('Sign in');
  const [key, setKey] = useState('');
  const refusal = useStore(signedOutBecause);
  const { run, busy, problem } = useAction();
  const signIn = (event: Event) => {
    event.preventDefault();
    void run(async () => {
      signedOutBecause.set('');
      await connect({ apiKey: key.trim(), retryForMs: 0 }).models();
      apiKey.set(key.trim());
    });
  };
  return (
    <main class="notice-page">
      <img src={mark} alt="" width="44" height="44" />
      <h1>Holdfast</h1>
      <p>
        Open the link that <code>holdfast up</code> prints, or give the API key here.
      </p>
      <form onSubmit={signIn}>
        <label>
          API key
          <input
            type="password"
            required
            autocomplete="current-password"
            value={key}
            onInput={(event) => setKey(event.currentTarget.value)}
          />
        </label>
        <button type="submit" class="primary" aria-busy={busy}>
          Sign in
        </button>
      </form>
      <Problem text={refusal || problem} />
    </main>
  );
}
