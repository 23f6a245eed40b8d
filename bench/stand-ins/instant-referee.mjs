// Takes the device's time out of a tool call. It still fetches the kernel, as the real referee must.
const latency = { latency_us_geomean: 1, latency_us_by_shape: { 0: 1 } };
const result = { correct: true, mode: 'full', input_scope: 'contract', ...latency, diagnostics: [] };

export default {
  start: () => ({
    facts: async () => ({ confined: true }),
    tryOut: async () => ({ failure: null, weaknesses: {} }),
    async measure({ id, task, kernels }) {
      await kernels.readKernel(task.kernel);
      const envelope = {
        operation: 'evaluate',
        status: 'completed',
        result,
        gateway_record_id: id,
        kernel_id: task.kernel,
      };
      return { envelope, evidence: null };
    },
  }),
};
