import type { Holdfast, Input, Permissions } from '../../client/index.ts';
import { taskHref } from '../route.ts';
import { setting, useStore } from '../store.ts';
import { Composer } from '../ui/Composer.tsx';
import { DemoNote, useModels } from '../ui/Models.tsx';

const POLICIES: { id: string; label: string; permissions?: Permissions }[] = [
  { id: '', label: 'Default approvals' },
  { id: 'changes', label: 'Ask before changes', permissions: { shell: 'ask', write: 'ask', edit: 'ask' } },
  { id: 'all', label: 'Ask before every tool', permissions: { '*': 'ask' } },
  { id: 'network', label: 'Allow the network', permissions: { network: 'allow' } },
];

const chosenModel = setting('model');
const chosenPolicy = setting('approvals');

export function NewTask() {
  const models = useModels();
  const modelId = useStore(chosenModel);
  const policyId = useStore(chosenPolicy);
  const model = models.find(({ id }) => id === modelId) ?? models.find((candidate) => candidate.default);

  const start = async (client: Holdfast, input: Input) => {
    const permissions = POLICIES.find(({ id }) => id === policyId)?.permissions;
    const task = await client.submit({ input, model: model?.id, permissions });
    location.hash = taskHref(task.id);
  };

  return (
    <>
      <Composer
        draft="/new"
        label="New task"
        placeholder="Describe a task. It goes on even if this page, or any process, goes away."
        onEnter={{ label: 'Start', deliver: start }}
      >
        <select aria-label="Model" value={model?.id} onChange={(event) => chosenModel.set(event.currentTarget.value)}>
          {models.map(({ id, demo }) => (
            <option key={id} value={id}>
              {demo ? `${id} (a script)` : id}
            </option>
          ))}
        </select>
        <select
          aria-label="Approvals"
          value={policyId}
          onChange={(event) => chosenPolicy.set(event.currentTarget.value)}
        >
          {POLICIES.map(({ id, label }) => (
            <option key={id} value={id}>
              {label}
            </option>
          ))}
        </select>
      </Composer>
      {model?.demo && <DemoNote />}
    </>
  );
}
