// Some tests call a command's handler in this process, where the developer's own variables would lead it to a real store.
const LEADS_ELSEWHERE = /^(MODELYARD_|MODELHUB_|MODELSCOPE_|HF_|HUGGING_?FACE_|STRATEGY_ID|TEMPORAL_(?!CLI_PATH))/;
for (const name of Object.keys(process.env)) if (LEADS_ELSEWHERE.test(name)) delete process.env[name];
process.env.HF_HUB_DISABLE_IMPLICIT_TOKEN = '1';
