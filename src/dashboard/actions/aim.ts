// The page refreshes by itself, so a click can land on a button that the user never aimed at.

/** The button that the pointer last moved onto. Undefined where that is not known. */
let aimedAt: Element | null | undefined;

function aim({ target }: Event): void {
  aimedAt = target instanceof Element ? target.closest('button') : null;
}

export function trackAim(): void {
  addEventListener('pointermove', aim);
  // A finger does not move before it taps.
  addEventListener('pointerdown', (event) => event.pointerType !== 'mouse' && aim(event));
  // Scrolling brings a button under a resting pointer on purpose.
  addEventListener('scroll', () => (aimedAt = undefined), { capture: true });
}

export const isRepeatClick = (click: MouseEvent): boolean => click.detail > 1;

/** True if the button came to the pointer, and not the pointer to the button. A further click counts as aimed. */
export function isUnaimed(click: MouseEvent): boolean {
  const byKeyboard = click.detail === 0;
  if (byKeyboard || aimedAt === undefined || aimedAt === click.currentTarget) return false;
  aim(click);
  return true;
}
