import { render, type VNode } from 'preact';
import { Shell } from './shell/Shell.tsx';
import { SignIn } from './shell/SignIn.tsx';
import { startClock } from './state/clock.ts';
import { readLocation } from './state/route.ts';
import { resumeSession, session } from './state/session.ts';
import { startTheme } from './state/theme.ts';

function App(): VNode {
  return session.value.status === 'in' ? <Shell /> : <SignIn />;
}

addEventListener('hashchange', () => {
  const token = readLocation();
  if (token !== null) void resumeSession(token);
});
void resumeSession(readLocation());
startTheme();
startClock();
render(<App />, document.body);
