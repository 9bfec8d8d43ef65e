import { z } from 'zod';

/** What an operator has learned that one of the platform's undocumented replies to a submission means. */
export const replyRuleSchema = z
  .strictObject({
    code: z.union([z.int(), z.string().min(1)]).optional(),
    messageIncludes: z.string().min(1).optional(),
    means: z.enum(['conflict', 'queue_full', 'rejected', 'retry']),
  })
  .refine((rule) => rule.code !== undefined || rule.messageIncludes, 'a rule needs code or messageIncludes');
export type ReplyRule = z.infer<typeof replyRuleSchema>;
