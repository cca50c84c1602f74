// The bash around a command: it brings back the task's directory and variables, and saves them afterwards.
// It keeps to what the bash 3.2 of macOS has.
//
// The command's variables travel under a prefix until they are inside the sandbox. Under their own names,
// LD_PRELOAD or PERL5OPT would act on the supervisor outside.
import { formsOf } from './secrets.ts';

/**
 * What differs from the first variables is saved as entries that end in NUL, with one more NUL after the last:
 * NAME=value, or NAME for one that was unset. A secret in a value is saved as its name.
 */
const LOAD = `
_hf_first=(\${!HOLDFAST_ENV_@}) _hf_secrets=(\${!HOLDFAST_SECRET_@}) _hf_folder=$PWD _hf_mark=$'\\1'
for _hf_name in "\${_hf_first[@]}"; do export "\${_hf_name#HOLDFAST_ENV_}=\${!_hf_name}"; done
while IFS= read -r -d '' _hf_entry && [[ $_hf_entry ]]; do
  for _hf_name in "\${_hf_secrets[@]}"; do _hf_entry=\${_hf_entry//"$_hf_mark$_hf_name$_hf_mark"/"\${!_hf_name}"}; done
  case $_hf_entry in
    PWD=*) _hf_folder=\${_hf_entry#*=} ;;
    *=*) export "$_hf_entry" ;;
    *) unset "$_hf_entry" ;;
  esac
done <&"$HOLDFAST_LOAD"
for _hf_name in "\${_hf_secrets[@]}"; do export "\${_hf_name#HOLDFAST_SECRET_}=\${!_hf_name}"; done
[[ $_hf_folder == "$PWD" ]] || cd -- "$_hf_folder" || echo "[$_hf_folder is gone, so this command runs in $PWD.]"
`;

const SAVE = `
_hf_save() {
  local _hf_status=$? IFS=$'\\n' _hf_name _hf_secret _hf_value
  set +aeuvx
  [[ $_hf_saved ]] && return $_hf_status
  _hf_saved=1
  [[ $! ]] && kill -0 $! && echo '[Processes started with & end with the command. To keep one running, set background.]'
  for _hf_name in $(compgen -e); do
    case $_hf_name in _ | _hf_* | SHLVL | SHELLOPTS | BASHOPTS | HOLDFAST_JOB) continue ;; esac
    _hf_value=HOLDFAST_ENV_$_hf_name
    [[ \${!_hf_value+set} && \${!_hf_value} == "\${!_hf_name}" ]] && continue
    _hf_value=\${!_hf_name}
    # One variable that is too long would keep every later program from starting.
    (( \${#_hf_value} > 32000 )) && continue
    for _hf_secret in "\${_hf_secrets[@]}"; do
      [[ \${!_hf_secret} ]] && _hf_value=\${_hf_value//"\${!_hf_secret}"/$_hf_mark$_hf_secret$_hf_mark}
    done
    printf '%s=%s\\0' "$_hf_name" "$_hf_value"
  done >&99
  for _hf_name in "\${_hf_first[@]#HOLDFAST_ENV_}"; do [[ \${!_hf_name+set} ]] || printf '%s\\0' "$_hf_name"; done >&99
  printf '\\0' >&99
  return $_hf_status
}
`;

const SETUP = `
{ ${LOAD} } 2>/dev/null
${SAVE}
IFS= read -r -d '' _hf_command <&"$HOLDFAST_COMMAND"
# The supervisor gives the word once the job's claim is safely on disk.
read -r _hf_name || exit
eval "exec </dev/null 99>&$HOLDFAST_SAVE $HOLDFAST_SAVE>&- $HOLDFAST_LOAD<&- $HOLDFAST_COMMAND<&-"
export -n "\${_hf_first[@]}" "\${_hf_secrets[@]}" \${!HOLDFAST_MASK_@} HOLDFAST_{SETUP,LOAD,SAVE,COMMAND}
trap '{ _hf_save; } 2>/dev/null' EXIT
# With a trap, bash waits for the running program, which so has a moment to clean up.
trap 'exit 143' TERM
`;

/** All on one line, so that line numbers in errors are the command's own. It saves even if the command took the trap. */
export const SHELL_ARGUMENTS = ['-c', 'eval "$HOLDFAST_SETUP"; eval "$_hf_command"; { _hf_save; } 2>/dev/null', 'bash'];

/** Nobody is there to answer an editor, a pager or a prompt. */
const UNATTENDED = {
  LANG: process.platform === 'darwin' ? 'en_US.UTF-8' : 'C.UTF-8',
  TERM: 'dumb',
  NO_COLOR: '1',
  PAGER: 'cat',
  EDITOR: 'true',
  GIT_EDITOR: 'true',
  GIT_TERMINAL_PROMPT: '0',
  DEBIAN_FRONTEND: 'noninteractive',
  PYTHONUNBUFFERED: '1',
};

const prefixed = (prefix: string, variables: object) =>
  Object.fromEntries(Object.entries(variables).map(([name, value]) => [`HOLDFAST_${prefix}_${name}`, value]));

/** The supervisor's whole environment. */
export const shellEnvironment = (env: Record<string, string>, secrets: Record<string, string>): NodeJS.ProcessEnv => ({
  HOLDFAST_SETUP: SETUP,
  ...prefixed('ENV', { ...UNATTENDED, ...env }),
  ...prefixed('SECRET', secrets),
  ...prefixed('MASK', formsOf(secrets)),
});
