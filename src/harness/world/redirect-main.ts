// Loaded into each Node program of a world. Some clients, such as older AI SDK providers, read no base URL variable.
const modelUrl = process.env.ASSAY_MODEL_URL;
const PROVIDER = /^https:\/\/api\.(openai|anthropic)\.com(?=\/)/;
const { fetch: direct } = globalThis;

if (modelUrl && direct) {
  globalThis.fetch = function fetch(input, options) {
    const isRequest = typeof input === 'object' && 'url' in input;
    const address = isRequest ? input.url : String(input);
    if (!PROVIDER.test(address)) return direct(input, options);
    const moved = address.replace(PROVIDER, modelUrl);
    return direct(isRequest ? new Request(moved, input) : moved, options);
  };
}
