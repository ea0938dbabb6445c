// The types generated from the OpenAPI document, with users' JSON as `parseAnswer` leaves it.
import type * as Wire from '../../../package/src/generated/api.ts';
import type { JsonText } from './json.ts';

export type {
  Access,
  Alert,
  BulkOutcome,
  CancelOutcome,
  ConversationState,
  Count,
  Database,
  Fate,
  Gap,
  ProblemCode,
  Rebuild,
  Receipt,
  RetriedReject,
  Series,
  SeriesPoint,
  Stats,
} from '../../../package/src/generated/api.ts';

export type Message = Omit<Wire.Message, 'body'> & { body: JsonText };
export type Turn = Omit<Wire.TurnRecord, 'reply'> & { reply: JsonText };
export type Reject = Omit<Wire.Reject, 'payload'> & { payload: JsonText };
export type Conversation = Omit<Wire.Conversation, 'turn'> & { turn: Turn | null };
export type Stream = Omit<Wire.Stream, 'settings'> & { settings: Record<string, unknown> };
export type Upcoming = Omit<Wire.Upcoming, 'body'> & { body: JsonText };
export type Page<Item> = Omit<Wire.MessagePage, 'items'> & { items: Item[] };
