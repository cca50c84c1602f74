import type { ComponentChild } from 'preact';
import { useEffect, useId, useRef } from 'preact/hooks';
import type { Decision, DecisionAnswer } from '../../client/index.ts';
import { useAction } from '../requests.ts';
import { taskHref } from '../route.ts';
import { signature } from '../session.ts';
import { Countdown } from '../ui/Clock.tsx';
import { Problem } from '../ui/Problem.tsx';
import { Arguments } from './Arguments.tsx';
import { questionsOf } from './calls.ts';

interface Kind {
  heading(decision: Decision): string;
  Fields(props: { decision: Decision }): ComponentChild;
  /** The form's data includes the button that was pressed, as `choice`. */
  answer(form: FormData, decision: Decision): DecisionAnswer;
}

const KINDS: Record<Decision['kind'], Kind> = {
  approval: {
    heading: ({ name }) => `Allow this call to ${name}?`,
    Fields: ApprovalFields,
    answer: (form) => ({
      approve: form.get('choice') === 'approve',
      remember: form.has('remember') || undefined,
      reason: filledIn(form, 'reason')[0],
    }),
  },
  question: {
    heading: (decision) => (questionsOf(decision).length > 1 ? 'The agent has questions' : 'The agent has a question'),
    Fields: QuestionFields,
    answer: (form, decision) => ({
      answers: questionsOf(decision).map(({ text, multiple }, index) => {
        const given = filledIn(form, `answer-${index}`);
        if (given.length === 0) throw new Error(`Answer “${text}” first.`);
        return multiple ? given : given.join(': ');
      }),
    }),
  },
  client_tool: {
    heading: ({ name }) => `Give the result of ${name}`,
    Fields: ClientToolFields,
    answer: (form) => {
      const [result = ''] = filledIn(form, 'result');
      return form.get('choice') === 'error' ? { error: result } : { output: result };
    },
  },
};

const filledIn = (form: FormData, name: string): string[] =>
  form
    .getAll(name)
    .map(String)
    .filter((value) => value.trim() !== '');

export function DecisionCard({ task, decision }: { task: string; decision: Decision }) {
  const { heading, Fields, answer } = KINDS[decision.kind];
  const { run, busy, problem } = useAction();
  const card = useRef<HTMLFormElement>(null);
  const headingId = useId();

  // The card takes a focus that is idle, but never puts it on a button: a stray key must decide nothing.
  useEffect(() => {
    if (document.activeElement?.matches('body, h1')) card.current?.focus({ preventScroll: true });
  }, []);

  return (
    <form
      ref={card}
      class="decision"
      tabIndex={-1}
      aria-labelledby={headingId}
      aria-busy={busy}
      onSubmit={(event) => {
        event.preventDefault();
        const form = new FormData(event.currentTarget, event.submitter);
        const by = signature.value.trim() || 'console';
        void run((client) => client.decide(task, decision.id, { ...answer(form, decision), by }));
      }}
    >
      <h3 id={headingId}>{heading(decision)}</h3>
      <p class="why">
        {decision.reason}{' '}
        {decision.subagent && (
          <>
            <a href={taskHref(decision.subagent)}>A subagent</a> is asking.{' '}
          </>
        )}
        {decision.expires_at && (
          <>
            Expires <Countdown to={decision.expires_at} />.
          </>
        )}
      </p>
      <Fields decision={decision} />
      <Problem text={problem} />
    </form>
  );
}

function ApprovalFields({ decision }: { decision: Decision }) {
  return (
    <>
      <div class="exhibit">
        <Arguments call={decision} />
      </div>
      <div class="buttons">
        <button type="submit" class="primary" name="choice" value="approve">
          Approve
        </button>
        <button type="submit" name="choice" value="deny">
          Deny
        </button>
        {/* Not an input, where Enter would press Approve. */}
        <textarea name="reason" rows={1} aria-label="Reason" placeholder="Reason, for the agent to read" />
      </div>
      {decision.permissions?.length ? (
        <label class="choice">
          <input
            type="checkbox"
            name="remember"
            onKeyDown={(event) => event.key === 'Enter' && event.preventDefault()}
          />
          Decide the same for {decision.permissions.join(' and ')} for the rest of this task
        </label>
      ) : null}
    </>
  );
}

function QuestionFields({ decision }: { decision: Decision }) {
  return (
    <>
      {questionsOf(decision).map(({ text, options, multiple }, index) => (
        <fieldset key={index}>
          <legend>{text}</legend>
          {options.map((option, position) => (
            <label key={position} class="choice">
              <input type={multiple ? 'checkbox' : 'radio'} name={`answer-${index}`} value={option} />
              {option}
            </label>
          ))}
          <input
            type="text"
            name={`answer-${index}`}
            autocomplete="off"
            aria-label="Your own words"
            placeholder={options.length > 0 ? 'Something else, or a note' : 'Your answer'}
          />
        </fieldset>
      ))}
      <div class="buttons">
        <button type="submit" class="primary">
          Answer
        </button>
      </div>
    </>
  );
}

function ClientToolFields({ decision }: { decision: Decision }) {
  return (
    <>
      <p class="why">The program that started this task runs this tool. You can answer in its place.</p>
      <div class="exhibit">
        <Arguments call={decision} />
      </div>
      <textarea name="result" required aria-label="Result" placeholder="The result, or what went wrong" />
      <div class="buttons">
        <button type="submit" class="primary" name="choice" value="output">
          Send as result
        </button>
        <button type="submit" name="choice" value="error">
          Send as error
        </button>
      </div>
    </>
  );
}
