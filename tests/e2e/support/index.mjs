export { Api, assertProblem, pathOf } from './api.mjs';
export { costOfLoneMessage } from './cost.mjs';
export { databaseBindings, SIGNING_SECRET, startInorder, startInorderFor, TOKENS } from './inorder.mjs';
export { fromWithin } from './probe.mjs';
export { Recorder } from './recorder.mjs';
export { FULL_SIZE, gate, numbered, pick, range, seededRandom, shuffled, TIME, tally, until } from './util.mjs';
