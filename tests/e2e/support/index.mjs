export { Api, assertProblem, pathOf } from './api.mjs';
export { SIGNING_SECRET, startInorder, TOKENS } from './inorder.mjs';
export { Recorder } from './recorder.mjs';
export { gate, pick, range, seededRandom, shuffled, TIME, tally, until } from './util.mjs';
