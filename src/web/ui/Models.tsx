import { useQuery } from '../requests.ts';

export const useModels = () => useQuery('models', (client, signal) => client.models({ signal })).data?.data ?? [];

export function DemoNote() {
  return (
    <p class="demo-note">
      <strong>The demo model is a script, not an AI.</strong> For a real one, set <code>OPENAI_BASE_URL</code>,{' '}
      <code>OPENAI_API_KEY</code> and <code>HOLDFAST_MODEL</code> in <code>.env</code>, then restart.
    </p>
  );
}
