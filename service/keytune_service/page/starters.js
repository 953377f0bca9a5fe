// The two bundled models. The ids are those in keytune/starter.

export const STARTER = "starter-2";
export const FIRST_STARTER = "starter";

export const STARTERS = {
  [STARTER]: { name: "The starter", about: "good for a first try, but much smaller than FUTO Keyboard's own" },
  [FIRST_STARTER]: { name: "The first starter", about: "older, and kept for what was tuned on it" },
};
