import type { VNode } from 'preact';

/** A name that a user chose, shown exactly as it is. */
export const Id = ({ id }: { id: string }): VNode => <span class="id">{id}</span>;
