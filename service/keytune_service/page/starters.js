// The bundled models. The ids are those in keytune/starter.

export const STARTER = "starter-3";

const OLDER = "older, and kept for what was tuned on it";

export const STARTERS = {
  [STARTER]: { name: "The starter", about: "good for a first try, but much smaller than FUTO Keyboard's own" },
  "starter-2": { name: "The second starter", about: OLDER },
  starter: { name: "The first starter", about: OLDER },
};
