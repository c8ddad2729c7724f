// call makes a GET, or with a body a POST. Its error has the node's own words, and the status.
export async function call(path, body) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`/api/v1/${path}`, {
    method: body ? "POST" : "GET",
    body: JSON.stringify(body),
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(body ? 60_000 : 8000),
  });
  const reply = await response.json();
  if (!response.ok) throw Object.assign(new Error(reply.error), { status: response.status });
  return reply;
}
