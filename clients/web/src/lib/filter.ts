/** Tells whether some facts hold, between them, every word of a filter. Undefined when there is no filter. */
export function matcher(find: string | undefined) {
  const terms = find?.toLowerCase().split(/\s+/).filter(Boolean) ?? [];
  if (terms.length === 0) return undefined;
  return (facts: (string | undefined)[]) => {
    const text = facts.join(" ").toLowerCase();
    return terms.every((term) => text.includes(term));
  };
}
