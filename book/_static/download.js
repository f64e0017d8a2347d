// The build cannot know where the site will be served. So a notebook gets the site's address, in
// its links and its line for pip, as it is downloaded. From the disk it is saved as it was built.
document.addEventListener("DOMContentLoaded", () => {
  for (const link of document.querySelectorAll(".dropdown-download-buttons a[href]")) {
    link.download = link.pathname.split("/").pop();
    link.removeAttribute("target");
  }
  const link = document.querySelector("a.btn-download-notebook-button");
  if (!link || location.protocol === "file:") return;
  link.addEventListener("click", async (event) => {
    event.preventDefault();
    const notebook = await (await fetch(link.href)).json();
    const site = new URL("..", link.href).href;
    for (const cell of notebook.cells.filter((cell) => cell.cell_type === "markdown")) {
      cell.source = Object.entries(notebook.metadata.fastrates.online).reduce(
        (text, [old, online]) => text.split(old).join(online.split("{site}").join(site)),
        cell.source.join(""),
      );
    }
    delete notebook.metadata.fastrates;
    const save = document.createElement("a");
    save.href = URL.createObjectURL(
      new Blob([JSON.stringify(notebook, null, 1)], { type: "application/x-ipynb+json" }),
    );
    save.download = link.download;
    save.click();
  });
});
