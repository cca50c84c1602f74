import { Dashboard } from './dashboard/Dashboard.tsx';
import { useRoute } from './route.ts';
import { SignIn } from './SignIn.tsx';
import { apiKey } from './session.ts';
import { useStore } from './store.ts';
import { TaskPage } from './TaskPage.tsx';
import { TopBar } from './TopBar.tsx';

export function App() {
  const key = useStore(apiKey);
  const { task, pane, query } = useRoute();
  if (!key) return <SignIn />;
  return (
    <div class="app" key={key}>
      <TopBar />
      {task ? <TaskPage key={task} id={task} pane={pane} query={query} /> : <Dashboard query={query} />}
    </div>
  );
}
