import { render, type VNode } from 'preact';
import { trackAim } from './actions/aim.ts';
import { Shell } from './shell/Shell.tsx';
import { SignIn } from './shell/SignIn.tsx';
import { startClock } from './state/clock.ts';
import { noteDeparture, readLocation } from './state/route.ts';
import { resumeSession, session } from './state/session.ts';
import { startTheme } from './state/theme.ts';

function App(): VNode {
  const current = session.value;
  return current.status === 'in' ? <Shell /> : <SignIn {...current} />;
}

addEventListener('hashchange', ({ oldURL }) => {
  noteDeparture(new URL(oldURL).hash);
  const token = readLocation();
  if (token !== null) void resumeSession(token);
});
void resumeSession(readLocation());
startTheme();
startClock();
trackAim();
render(<App />, document.body);
