// What lasts as long as the tab: the API key and the person's name. No record or decision is kept in the browser.

const unstored = new Map(); // where the browser blocks storage, a value lasts until a reload

export function kept(name) {
  try {
    return unstored.get(name) ?? sessionStorage.getItem(`wildkey.${name}`);
  } catch {
    return null;
  }
}

export function keep(name, value) {
  try {
    sessionStorage.setItem(`wildkey.${name}`, value);
  } catch {
    unstored.set(name, value);
  }
}
