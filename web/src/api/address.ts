// The server answers under /t/NAME/ too, where the UI starts in that table.
const [, root = "/", table] = /^(.*?\/)(?:t\/([\w-]+)\/)?[^/]*$/.exec(location.pathname) ?? [];

/** The server's URL, with any proxy's prefix and without a final slash. */
export const serverUrl = location.origin + root.slice(0, -1);

export const tableInPath = table;
export const defaultTable = "default";
