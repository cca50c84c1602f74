import { z } from 'zod';
import { DEMO_MODEL } from '../../domain/config.ts';
import { Refusal } from '../../domain/errors.ts';
import { ModelView, page, Worker } from '../../domain/views.ts';
import { readTally } from '../../store/metrics.ts';
import { listWorkers } from '../../store/workers.ts';
import { pageOf } from '../paging.ts';
import { route } from '../route.ts';

const Health = z.object({ status: z.literal('ok') });

export const serviceRoutes = [
  route({
    method: 'get',
    path: '/healthz',
    summary: 'The process is alive',
    open: true,
    answer: Health,
    handle: () => ({ status: 'ok' }),
  }),
  route({
    method: 'get',
    path: '/readyz',
    summary:
      'The process can accept work. That takes Postgres only: what is accepted while Temporal is down runs later',
    open: true,
    answer: Health,
    async handle({ services }) {
      await services.database.pool.query('select');
      return { status: 'ok' };
    },
  }),
  route({
    method: 'get',
    path: '/metrics',
    summary: "The whole service's metrics, for Prometheus",
    answer: 'text/plain',
    async handle({ services, owner, response }) {
      if (owner !== undefined) {
        throw new Refusal(403, 'owner_not_allowed', 'Metrics cover every owner. Ask without Holdfast-Owner.');
      }
      const text = await services.renderMetrics(await readTally(services.database.pool));
      response.type('text/plain; version=0.0.4').send(text);
    },
  }),
  route({
    method: 'get',
    path: '/v1/workers',
    summary: 'The live workers, and the tasks that each is running',
    answer: page(Worker),
    handle: async ({ services, owner }) => pageOf(await listWorkers(services.database.pool, owner)),
  }),
  route({
    method: 'get',
    path: '/v1/models',
    summary: 'The models that a task may choose',
    answer: page(ModelView),
    handle: ({ services: { config } }) =>
      pageOf(
        Object.keys(config.models).map(
          (id): ModelView => ({ id, default: id === config.default_model, demo: id === DEMO_MODEL }),
        ),
      ),
  }),
];
