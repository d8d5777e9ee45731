# Installation and packages.
prefix ?= /usr/local
PREFIX ?= $(prefix)
SHARE = $(DESTDIR)$(PREFIX)/share
NAMES := $(notdir $(TOOLS))
PAGES := $(notdir $(wildcard man/*))
page_folder = $(SHARE)/man/man$(patsubst .%,%,$(suffix $(1)))
BASH_FOLDER = $(SHARE)/bash-completion/completions
# Debian's zsh looks in site-functions only under /usr/local.
ZSH_FOLDER = $(SHARE)/zsh/$(if $(and $(filter /usr,$(PREFIX)),$(wildcard /etc/debian_version)),vendor-completions,site-functions)
DISTRIBUTED := .ci .clang-format .clang-tidy .gitignore .make Makefile README.md kernels lib man samples tests tools

.PHONY: install uninstall dist deb

# Nothing is written to the checkout, which root may not own. Completions come from each tool's
# --help, so a cross build has none.
install: all
	install -d "$(DESTDIR)$(PREFIX)/bin" "$(BASH_FOLDER)" "$(ZSH_FOLDER)" "$(SHARE)/gptools" "$(SHARE)/doc/gptools"
	install -m 755 $(TOOLS) "$(DESTDIR)$(PREFIX)/bin"
	@umask 022 && $(foreach name,$(if $(IS_CROSS),,$(NAMES)), \
		.make/completions bash $(BIN)/$(name) > "$(BASH_FOLDER)/$(name)" && \
		.make/completions zsh $(BIN)/$(name) > "$(ZSH_FOLDER)/_$(name)" &&) true
	install -m 644 README.md "$(SHARE)/doc/gptools"
	@$(foreach page,$(PAGES),install -d "$(call page_folder,$(page))" && \
		install -m 644 man/$(page) "$(call page_folder,$(page))" &&) true
	cp -R samples "$(SHARE)/gptools"
	chmod -R go=rX "$(SHARE)/gptools"

uninstall:
	rm -f $(foreach name,$(NAMES),"$(DESTDIR)$(PREFIX)/bin/$(name)" "$(BASH_FOLDER)/$(name)" "$(ZSH_FOLDER)/_$(name)")
	rm -f $(foreach page,$(PAGES),"$(call page_folder,$(page))/$(page)")
	rm -rf "$(SHARE)/gptools" "$(SHARE)/doc/gptools"

dist:
	@mkdir -p $(BUILD)
	tar -czf $(BUILD)/gptools-$(VERSION).tar.gz --owner=0 --group=0 --sort=name --exclude=__pycache__ \
		--transform 's,^,gptools-$(VERSION)/,' $(DISTRIBUTED)

deb: all
	rm -rf $(BUILD)/deb
	$(MAKE) install DESTDIR=$(abspath $(BUILD))/deb PREFIX=/usr
	.make/deb $(BUILD)/deb $(VERSION) $(BUILD)
