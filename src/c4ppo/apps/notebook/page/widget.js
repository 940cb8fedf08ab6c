// The widget: a page in a frame, whose questions go to Python.
// The frame keeps the page's styles and keys apart from the notebook's own.

const THEME_CHECK_MS = 500;

// A notebook's theme is its own, whatever the system's is. Light text means a dark one.
function schemeAround(element) {
  const [red, green, blue] = getComputedStyle(element).color.match(/[\d.]+/g)?.map(Number) ?? [];
  return red + green + blue > 384 ? "dark" : "light";
}

function render({ model, el }) {
  const frame = Object.assign(document.createElement("iframe"), { title: "c4ppo's game", srcdoc: model.get("page") });
  frame.style.cssText = "display: block; width: 100%; max-width: 800px; border: 0; border-radius: 16px";

  const toPage = (reply) => frame.contentWindow?.postMessage(reply, "*");

  function fromPage({ source, data }) {
    if (source !== frame.contentWindow) return;
    if (data.height) frame.style.height = `${data.height}px`;
    else if (data.path === "address") toPage({ id: data.id, answer: model.get("address") });
    else if (data.path) model.send(data);
    else if (data.address) {
      model.set("address", data.address);
      model.save_changes();
    }
  }

  addEventListener("message", fromPage);
  model.on("msg:custom", toPage);
  frame.onload = () => frame.contentDocument?.documentElement?.style.setProperty("color-scheme", schemeAround(el));
  const themeChecks = setInterval(frame.onload, THEME_CHECK_MS);
  el.append(frame);
  return () => {
    clearInterval(themeChecks);
    removeEventListener("message", fromPage);
    model.off("msg:custom", toPage);
  };
}

export default { render };
