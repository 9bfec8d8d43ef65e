export const PAGE_STYLE = `
:root {
  color-scheme: light dark;
  --page: light-dark(#f6f7f9, #14171c); --card: light-dark(#fff, #1d2128); --line: light-dark(#e2e5ea, #303642);
  --text: light-dark(#1b2029, #e6e9ee); --quiet: light-dark(#5d6675, #9aa4b4);
  --passed: #1f8a70; --failed: #d9603b; --pending: light-dark(#c3c9d4, #566072); --stopped: #5b7fd6;
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--text); font: 15px/1.5 system-ui, sans-serif; }
main { max-width: 1080px; margin: 0 auto; padding: 32px 20px; display: grid; gap: 16px; grid-template-columns: 100%; }
h1 { margin: 0; font-size: 26px; }
h2 { margin: 0; font-size: 17px; }
p { margin: 2px 0 12px; color: var(--quiet); }
section, .figures div { background: var(--card); border: 1px solid var(--line); border-radius: 10px; padding: 16px 20px; }
section { overflow-x: auto; }
.figures { display: grid; grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); gap: 16px; color: var(--quiet); }
.figures b { display: block; font-size: 28px; color: var(--text); }
.warnings { border-left: 4px solid var(--failed); }
ul { margin: 6px 0 0; padding-left: 20px; overflow-wrap: anywhere; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th { color: var(--quiet); font-size: 13px; font-weight: 600; text-align: left; white-space: nowrap; }
th, td { padding: 7px 16px 7px 0; vertical-align: top; }
td { border-top: 1px solid var(--line); }
td { white-space: nowrap; }
details { white-space: normal; min-width: 240px; }
.number { text-align: right; }
.bar { display: flex; height: 12px; margin-top: 5px; min-width: 140px; }
.passed { background: var(--passed); } .failed { background: var(--failed); }
.pending { background: var(--pending); } .stopped { background: var(--stopped); }
.legend { display: block; margin-left: -14px; }
.legend i { display: inline-block; width: 10px; height: 10px; margin: 0 5px 0 14px; border-radius: 2px; }
small { color: var(--quiet); }
summary { cursor: pointer; }
code { display: block; font-size: 12px; color: var(--quiet); overflow-wrap: anywhere; }
`;
