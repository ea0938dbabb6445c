// What to tell someone who has just deployed about the secrets that their Worker lacks.

/** `vars` are the Worker's variables, and `secrets` the names of its secrets. A setting may be either. */
export function secretsAdvice(vars: Record<string, unknown>, secrets: string[], env: string): string {
  const isSet = (name: string) => name in vars || secrets.includes(name);
  const put = (name: string) => `npx wrangler secret put ${name}${env ? ` --env ${env}` : ''}`;
  const advice: string[] = [];

  if (!isSet('API_TOKEN')) {
    advice.push(
      'Set API_TOKEN. Until then, every call is refused. Keep a copy of it: Cloudflare will not show it again.',
      '  openssl rand -hex 32',
      `  ${put('API_TOKEN')}`,
    );
  }
  if (!isSet('SIGNING_SECRET') && vars.ROLE !== 'producer') {
    advice.push(
      isSet('HANDLER_URL')
        ? 'Set SIGNING_SECRET, and give your handler the same. Until then, HANDLER_URL gets no turns.'
        : 'To push turns to a webhook, set SIGNING_SECRET and then HANDLER_URL. Give your handler the same secret.',
      '  echo "whsec_$(openssl rand -base64 32)"',
      `  ${put('SIGNING_SECRET')}`,
      ...(isSet('HANDLER_URL') ? [] : [`  ${put('HANDLER_URL')}`]),
    );
  }
  return advice.length > 0 ? advice.join('\n') : 'Every secret that it needs is set.';
}
