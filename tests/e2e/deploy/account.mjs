/** Stands in for Wrangler on an account that has these things, and notes each call. The command `failing` is refused. */
export function standInFor({ queues = [], databases = [], secrets = [], failing }) {
  const has = { queues: [...queues], d1: [...databases], secret: secrets };
  const calls = [];

  function ask(args) {
    calls.push(args.join(' '));
    const [group, action, name] = args.filter((arg) => !arg.startsWith('--'));
    const refuse = (output) => ({ ok: false, stdout: '', output });
    if ([group, action].join(' ').trim() === failing) return refuse('Authentication error [code: 10000]');
    if (action === 'info' && !has[group].includes(name)) return refuse(`Queue "${name}" does not exist.`);
    if (action === 'create' && has[group].includes(name)) return refuse(`${name} already exists`);
    if (action === 'create') has[group].push(name);
    const stdout = action === 'list' ? JSON.stringify(has[group].map((name) => ({ name }))) : '';
    return { ok: true, stdout, output: stdout };
  }

  async function run(args) {
    const { ok, output } = ask(args);
    if (!ok) throw new Error(output);
  }

  return { ask, run, calls };
}
