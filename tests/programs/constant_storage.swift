// A call can replace a `var` property or static, and cannot replace a `let`.

final class Token: Sendable {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("deinit", name) }
}

@inline(never) func show(_ token: Token) { print("show", token.name) }

final class Holder {
    let fixed = Token("fixed property")
    var loose = Token("loose property")
    static let fixedStatic = Token("fixed static")
    nonisolated(unsafe) static var looseStatic = Token("loose static")
}

@inline(never) func replaceAndShow(_ holder: Holder, _ token: Token) {
    holder.loose = Token("property after " + token.name)
    Holder.looseStatic = Token("static after " + token.name)
    show(token)
}

@inline(never) func visit(_ holder: Holder) {
    replaceAndShow(holder, Holder.looseStatic)
    replaceAndShow(holder, holder.loose)
    replaceAndShow(holder, Holder.fixedStatic)
    replaceAndShow(holder, holder.fixed)
}

func run() {
    visit(Holder())
}

run()
