import type { Route } from '../route.ts';
import { fileRoutes } from './files.ts';
import { inputRoutes } from './inputs.ts';
import { localWorkspaceRoutes } from './local-workspaces.ts';
import { serviceRoutes } from './service.ts';
import { taskRoutes } from './tasks.ts';
import { transcriptRoutes } from './transcript.ts';

export const ROUTES: Route[] = [
  ...taskRoutes,
  ...inputRoutes,
  ...transcriptRoutes,
  ...fileRoutes,
  ...localWorkspaceRoutes,
  ...serviceRoutes,
];
