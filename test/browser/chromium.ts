import { type Browser, chromium } from 'playwright-core';
import which from 'which';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome'];

/** Starts the headless Chromium that is on the PATH. Playwright downloads none of its own. */
export function launchChromium(): Promise<Browser> {
  const executablePath = NAMES.map((name) => which.sync(name, { nothrow: true })).find(Boolean);
  if (!executablePath) throw new Error(`The browser tests need one of ${NAMES.join(', ')} on the PATH.`);
  return chromium.launch({ executablePath });
}
