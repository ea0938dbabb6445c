/** An error whose message tells the user all there is to know, so it is shown without a stack. */
export class Failure extends Error {}
