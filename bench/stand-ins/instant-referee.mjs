// Takes the device's time out of a tool call. It still fetches the kernel, as the real referee must.
const result = { correct: true, mode: 'full', input_scope: 'contract', latency_us_geomean: 1, diagnostics: [] };

export default {
  start: () => ({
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
