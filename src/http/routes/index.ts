import { openApiRoute } from '../openapi.ts';
import type { Route } from '../route.ts';
import { chatRoutes } from './chat.ts';
import { fileRoutes } from './files.ts';
import { inputRoutes } from './inputs.ts';
import { localWorkspaceRoutes } from './local-workspaces.ts';
import { serviceRoutes } from './service.ts';
import { taskRoutes } from './tasks.ts';
import { transcriptRoutes } from './transcript.ts';

const DESCRIBED: Route[] = [
  ...taskRoutes,
  ...inputRoutes,
  ...transcriptRoutes,
  ...chatRoutes,
  ...fileRoutes,
  ...localWorkspaceRoutes,
  ...serviceRoutes,
];

export const ROUTES: Route[] = [...DESCRIBED, openApiRoute(DESCRIBED)];
