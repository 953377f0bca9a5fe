// The letters' rows, as in keytune/keyboard/app/layout.py: a tap's position means nothing on other rows.

const QWERTY = ["qwertyuiop", "asdfghjkl", "zxcvbnm"];
const QWERTZ = ["qwertzuiop", "asdfghjkl", "yxcvbnm"];
const AZERTY = ["azertyuiop", "qsdfghjklm", "wxcvbn'"];

export function usualRows(locale = "") {
  const [language] = locale.toLowerCase().split(/[-_]/);
  if (language === "fr") return AZERTY;
  return ["de", "cs", "sk", "sl", "hr", "hu"].includes(language) ? QWERTZ : QWERTY;
}
