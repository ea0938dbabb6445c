import { effect, signal } from '@preact/signals';
import { forget, recall, remember } from './storage.ts';

type Theme = 'light' | 'dark';

const prefersDark = matchMedia('(prefers-color-scheme: dark)');
const systemTheme = (): Theme => (prefersDark.matches ? 'dark' : 'light');

function chosenTheme(): Theme {
  const kept = recall('theme');
  return kept === 'light' || kept === 'dark' ? kept : systemTheme();
}

export const theme = signal(chosenTheme());

export function startTheme(): void {
  prefersDark.addEventListener('change', () => {
    theme.value = chosenTheme();
  });
  effect(() => {
    document.documentElement.dataset.theme = theme.value;
  });
}

/** Choosing the theme that the system has goes back to following the system. */
export function toggleTheme(): void {
  theme.value = theme.value === 'dark' ? 'light' : 'dark';
  if (theme.value === systemTheme()) forget('theme');
  else remember('theme', theme.value, 'device');
}
