// The server answers under /t/NAME/ too, whatever the name, and the UI then starts in that table.
const [, root = "/", table] = /^(.*?\/)(?:t\/([^/]+)\/)?[^/]*$/.exec(location.pathname) ?? [];

/** The server's URL, with any proxy's prefix and without a final slash. */
export const serverUrl = location.origin + root.slice(0, -1);

export const tableInPath = table;
export const defaultTable = "default";
