// A header button that folds all the code away, and remembers the choice from page to page.
const root = document.documentElement;
root.classList.toggle("code-folded", localStorage.getItem("code-folded") === "true");

document.addEventListener("DOMContentLoaded", () => {
  if (!document.querySelector("div.cell")) return;
  const button = document.createElement("button");
  button.className = "btn btn-sm fold-code";
  const describe = () => {
    button.textContent = root.classList.contains("code-folded") ? "Show code" : "Fold code";
  };
  button.addEventListener("click", () => {
    localStorage.setItem("code-folded", root.classList.toggle("code-folded"));
    describe();
  });
  describe();
  document.querySelector(".article-header-buttons").prepend(button);
});
