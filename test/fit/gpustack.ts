import { GIB } from '../../src/domain/numbers';

/** A worker as GPUStack's API gives it, with one card for each entry of `allocatedGiB`. */
export const gpustackWorker = (name, allocatedGiB, { temperature = 40, ...changes } = {}) => ({
  id: 1,
  name,
  cluster_id: 1,
  state: 'ready',
  labels: { os: 'linux' },
  maintenance: null,
  system_reserved: { ram: 2 * GIB, vram: null },
  status: {
    memory: { total: 128 * GIB, used: temperature * GIB, allocated: null, is_unified_memory: false },
    gpu_devices: allocatedGiB.map((allocated, index) => ({
      index,
      name: 'NVIDIA GeForce RTX 4090',
      vendor: 'nvidia',
      type: 'cuda',
      runtime_version: '12.8',
      compute_capability: '8.9',
      temperature,
      memory: { total: 24 * GIB, used: (temperature / 4) * GIB, allocated: allocated * GIB },
    })),
  },
  ...changes,
});
