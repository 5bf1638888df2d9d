// What the tools do with an error. It is a file of its own, so that a helper has to be followed here.

export function isUnknown(error: unknown): boolean {
  return error instanceof TypeError;
}
