// Requests to the command.

export class NoAnswer extends Error {}

// `timeout` is in milliseconds.
export async function request(route, body, timeout) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const options = { ...(body === undefined ? {} : post), signal: timeout && AbortSignal.timeout(timeout) };
  const read = async (response) => [response, await response.text()];
  const [response, text] = await fetch(route, options).then(read).catch(() => []);
  // A later run on the same port has another address.
  if (!response || response.status === 404) throw new NoAnswer("the command does not answer");
  if (!response.ok) throw new Error(text);
  return JSON.parse(text);
}
