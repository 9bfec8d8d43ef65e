import {
  defaultPayloadConverter,
  type Headers,
  workflowInfo,
  type WorkflowInterceptorsFactory,
} from '@temporalio/workflow';
import { STORE_ID_HEADER } from '../domain/store-header';

// Each run has its own copy of this module.
let storeHeader: Headers = {};

export function carryStoreId(storeId: string): void {
  storeHeader = { [STORE_ID_HEADER]: defaultPayloadConverter.toPayload(storeId) };
}

const withStoreId = <Input extends { headers: Headers }>(input: Input): Input => ({
  ...input,
  headers: { ...input.headers, ...storeHeader },
});

/** Passes the run's store id on to its activities, its children and its next run. */
export const interceptors: WorkflowInterceptorsFactory = () => ({
  inbound: [
    {
      execute(input, next) {
        const inherited = input.headers[STORE_ID_HEADER];
        if (inherited) storeHeader = { [STORE_ID_HEADER]: inherited };
        return next(input);
      },
    },
  ],
  outbound: [
    {
      scheduleActivity(input, next) {
        // A volume's own worker does not use the run's store.
        const { taskQueue } = workflowInfo();
        return next((input.options.taskQueue ?? taskQueue) === taskQueue ? withStoreId(input) : input);
      },
      startChildWorkflowExecution: (input, next) => next(withStoreId(input)),
      continueAsNew: (input, next) => next(withStoreId(input)),
    },
  ],
});
