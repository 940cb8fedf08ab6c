// The addresses that this tab has shown, each with a state: the browser's own history.

export const visits = {
  address: () => location.hash.slice(1),
  state: () => history.state,
  push: (address, state) => history.pushState(state, "", `#${address}`),
  replace: (address, state) => history.replaceState(state, "", `#${address}`),
  back: () => history.back(),
  onReturn: (handler) => addEventListener("popstate", handler),
};
