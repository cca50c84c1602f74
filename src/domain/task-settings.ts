import type { CustomTool, Limits, Permissions } from './requests.ts';
import type { WorkspaceRef } from './tools.ts';

/** What a task was created with, defaults filled in. It never changes. */
export interface TaskSettings {
  /** Never reused, even when a deleted task's id is. */
  uid: string;
  /** Set when the id was chosen, and so may have been a deleted task's: the journal is numbered from above that one's. */
  first_seq?: number;
  title: string;
  model: string;
  instructions?: string;
  workspace?: WorkspaceRef & {
    retry: 'always' | 'resume_only';
    /** Made for this task and deleted with it. */
    own: boolean;
  };
  permissions: Permissions;
  limits: Limits;
  tools: CustomTool[];
  env: Record<string, string>;
  secrets: string[];
  output_schema?: Record<string, unknown>;
  webhook?: string;
  metadata: Record<string, unknown>;
  parent?: { id: string; step: string; depth: number };
  /** The uids of the tasks above it, whose diffs include its changes. */
  ancestors?: string[];
}
