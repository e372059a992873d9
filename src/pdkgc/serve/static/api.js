// Calls to the server. A token arrives in the address's fragment and is kept for this tab only.

const given = new URLSearchParams(location.hash.slice(1)).get("token");
if (given) {
  sessionStorage.token = given;
  history.replaceState(null, "", location.pathname);
}
addEventListener("hashchange", () => location.reload());

export async function request(path, options = {}) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${sessionStorage.token ?? ""}` };
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(() => {
    throw new Error("the server does not answer");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ detail: response.statusText }));
  throw new Error(problem.detail);
}

export async function get(path, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  return (await request(`${path}?${query}`)).json();
}

export const post = async (path, body) => (await request(path, { method: "POST", body: JSON.stringify(body) })).json();

export const ids = ({ head, relation, tail }) => ({ head, relation, tail });
