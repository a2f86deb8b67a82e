// Reads a PTX module: its variables, its functions and their control flow.

#include "Runtime/Gpu/Simulator/Statement.h"

#include <charconv>
#include <cstring>
#include <unordered_map>

namespace refluent::gpu::sim {

// The limits of every card from sm_70 on.
constexpr uint64_t mostSharedBytes = 48 << 10, mostParameterBytes = 4 << 10,
                   mostLocalBytes = 512 << 10;
/// What the driver gives each thread for calls whose depth it cannot know.
constexpr uint64_t recursionBytes = 1 << 10;

std::optional<Type> Type::named(std::string_view name) {
  if (name == "pred")
    return Type{'p', 1};
  if (name == "f16x2")
    return Type{'h', 32};
  int bits = 0;
  if (name.size() < 2 || !std::strchr("busf", name[0]) ||
      std::from_chars(name.begin() + 1, name.end(), bits).ptr != name.end() ||
      !std::has_single_bit<unsigned>(bits) || bits < 8 || bits > 64)
    return std::nullopt;
  return Type{name[0], bits};
}

static Register constantIn(Function &function, uint64_t value) {
  if (!value)
    return Zero;
  auto [entry, isNew] = function.constants.try_emplace(value, function.registers);
  function.registers += isNew;
  return entry->second;
}

Register Statement::constant(uint64_t value) { return constantIn(function, value); }

Instruction &Statement::emit(Handler run, Register d, Register a, Register b, Register c) {
  Instruction &made = function.code.emplace_back(pattern);
  made.run = run;
  made.d[0] = d;
  made.a = a, made.b = b, made.c = c;
  made.spare = types.empty() ? 0 : 64 - types[0].bits;
  made.sourceSpare = types.size() < 2 ? 0 : 64 - types[1].bits;
  return made;
}

namespace {

using Name = std::string_view;

class Lexer {
public:
  explicit Lexer(std::string_view text) : text(text) { next(); }

  /// Words include their dots. At the end there is only the empty token.
  Name next() {
    Name taken = token;
    line = tokenLine;
    skipSpace();
    auto inWord = [](char c) { return std::isalnum(uint8_t(c)) || std::strchr("_$%.", c); };
    size_t length = std::min<size_t>(text.size(), 1);
    if (text.starts_with('"'))
      length = std::min(text.find('"', 1), text.size() - 1) + 1;
    else if (length && inWord(text[0]))
      length = std::ranges::find_if_not(text, inWord) - text.begin();
    token = text.substr(0, length);
    text.remove_prefix(length);
    return taken;
  }

  Name word() {
    if (token.empty())
      fail("the PTX ends early");
    return next();
  }
  bool take(Name wanted) { return token == wanted && (next(), true); }
  void expect(Name wanted) {
    if (!take(wanted))
      fail("expected `" + std::string(wanted) + "` before `" + std::string(token) + "`");
  }
  void skipLine() {
    while (!token.empty() && tokenLine == line)
      next();
  }

  bool atNumber() const { return token == "-" || (!token.empty() && std::isdigit(token[0])); }
  uint64_t number() {
    bool isNegative = take("-");
    Name digits = word();
    bool isHex = digits.size() > 2 && digits[0] == '0' && std::strchr("xXfFdD", digits[1]);
    digits = digits.substr(2 * isHex, digits.size() - 2 * isHex - digits.ends_with('U'));
    uint64_t value = 0;
    if (std::from_chars(digits.begin(), digits.end(), value, isHex ? 16 : 10).ptr != digits.end())
      fail("`" + std::string(digits) + "` is not a number");
    return isNegative ? -value : value;
  }

  [[noreturn]] static void fail(const std::string &message) {
    throw Fault{cuda::InvalidPtx, message};
  }

  Name token;
  /// That of the token last taken.
  int line = 1;

private:
  void skipSpace() {
    while (!text.empty()) {
      if (text.starts_with("//"))
        text.remove_prefix(std::min(text.find('\n'), text.size()));
      else if (!std::isspace(uint8_t(text[0])))
        return;
      else
        tokenLine += text[0] == '\n', text.remove_prefix(1);
    }
  }

  std::string_view text;
  int tokenLine = 1;
};

class Parser : Lexer {
public:
  Parser(Program &program, std::string_view text) : Lexer(text), program(program) {}

  void parse() {
    try {
      while (!token.empty())
        parseTopLevel(next());
    } catch (Fault &fault) {
      fault.message += ", at line " + std::to_string(line) + " of the PTX";
      throw;
    }
  }

private:
  struct Declaration {
    Name name;
    uint64_t alignment = 1, elementBytes = 1, bytes = 0;
  };

  void parseTopLevel(Name directive) {
    if (directive == ".version" || directive == ".target" || directive == ".address_size" ||
        directive == ".file")
      return skipLine();
    if (directive == ".entry" || directive == ".func")
      return parseFunction(directive == ".entry");
    if (directive == ".global" || directive == ".const")
      return parseGlobal();
    if (directive == ".shared") {
      Declaration declared = parseDeclaration();
      sharedByAll[declared.name] = declared;
      return expect(";");
    }
    if (directive != ".visible" && directive != ".weak" && directive != ".extern")
      fail("the simulator does not know `" + std::string(directive) + "`");
  }

  Declaration parseDeclaration() {
    Declaration declared;
    while (token.starts_with('.')) {
      Name attribute = next();
      if (attribute == ".align")
        declared.alignment = number();
      else if (std::optional<Type> type = Type::named(attribute.substr(1)))
        declared.elementBytes = (type->bits + 7) / 8;
    }
    declared.name = word();
    declared.bytes = declared.elementBytes;
    declared.alignment = std::max(declared.alignment, declared.elementBytes);
    for (; take("["); expect("]"))
      declared.bytes *= std::min<uint64_t>(number(), UINT32_MAX);
    return declared;
  }

  void parseGlobal() {
    Declaration declared = parseDeclaration();
    GlobalMemory &memory = GlobalMemory::instance();
    Address address = memory.allocate(declared.bytes);
    if (!address)
      throw std::bad_alloc();
    program.globals.emplace_back(reinterpret_cast<void *>(address));
    globals[declared.name] = address;
    std::memset(memory.find(address, declared.bytes), 0, declared.bytes);
    if (take("=")) {
      bool isList = take("{");
      do {
        uint64_t value = number(), width = declared.elementBytes;
        std::memcpy(memory.require(address, width, "an initial value"), &value, width);
        address += width;
      } while (take(","));
      if (isList)
        expect("}");
    }
    expect(";");
  }

  Variable place(const Declaration &declared, Space space) {
    uint64_t &end = space == Space::Shared  ? function->sharedBytes
                    : space == Space::Local ? function->frameBytes
                                            : function->parameterBytes;
    if (space == Space::Shared && !function->isKernel)
      fail("the simulator allows shared variables only in kernels");
    uint64_t start = (end + declared.alignment - 1) / declared.alignment * declared.alignment;
    end = start + declared.bytes;
    return variables[declared.name] = {space, start, declared.bytes};
  }

  template <typename Item>
  void parseList(Item parseItem) {
    if (!take("("))
      return;
    while (!take(")")) {
      parseItem();
      take(",");
    }
  }

  void parseFunction(bool isKernel) {
    Function made{.isKernel = isKernel};
    function = &made;
    variables.clear(), registers.clear(), labels.clear(), branches.clear();
    // Those of other functions are passed on the stack.
    Space space = isKernel ? Space::Parameter : Space::Local;
    parseList([&] { made.results.push_back(place(parseDeclaration(), space)); });
    made.name = word();
    parseList([&] { made.parameters.push_back(place(parseDeclaration(), space)); });
    function = &(program.functions[made.name] = made);
    while (token.starts_with('.')) {
      Name directive = next();
      uint64_t product = 1;
      for (; atNumber(); take(","))
        product *= number();
      if (directive == ".maxntid" || directive == ".reqntid")
        function->mostThreads = product;
    }
    if (take(";"))
      return;
    expect("{");
    for (int depth = 1; depth;)
      take("{") ? ++depth : take("}") ? --depth : (parseStatement(), 0);
    function->code.push_back({.flow = Instruction::Flow::Return, .line = line});
    function->frameBytes = (function->frameBytes + 15) / 16 * 16 + (isKernel ? 0 : 16);
    function->isDefined = true;
    for (auto [at, label] : branches) {
      if (!labels.contains(label))
        fail("there is no label `" + std::string(label) + "`");
      function->code[at].immediate = labels[label];
    }
  }

  void parseStatement() {
    Instruction pattern;
    if (take("@")) {
      pattern.isGuardNegated = take("!");
      pattern.guard = registerNamed(word());
    }
    Name first = word();
    pattern.line = line;
    if (first == ".loc")
      return skipLine();
    if (take(":"))
      return void(labels[first] = function->code.size());
    if (first == ".reg" || first == ".pragma") {
      // Numbered registers get their places when first used, so that unused ones take none.
      while (token != ";")
        if (Name name = word(); std::isalpha(name[0]) || name[0] == '_')
          registers.try_emplace(name, function->registers++);
    } else if (first == ".local" || first == ".param" || first == ".shared") {
      place(parseDeclaration(), first == ".shared" ? Space::Shared : Space::Local);
    } else {
      parseInstruction(first, pattern);
    }
    expect(";");
  }

  void parseInstruction(Name text, const Instruction &pattern) {
    Statement statement{*function, pattern, text, text.substr(0, text.find('.'))};
    for (Name rest = text.substr(statement.opcode.size()); !rest.empty();) {
      Name part = rest.substr(1, rest.find('.', 1) - 1);
      rest.remove_prefix(part.size() + 1);
      if (std::optional<Type> type = Type::named(part))
        statement.types.push_back(*type);
      else
        statement.modifiers.push_back(part);
    }
    statement.has("uni");
    Name opcode = statement.opcode;
    if (opcode == "bra") {
      branches.emplace_back(function->code.size(), word());
      statement.emit(nullptr).flow = Instruction::Flow::Branch;
    } else if (opcode == "call") {
      parseCall(statement);
    } else if (opcode == "ret" || opcode == "exit") {
      statement.emit(nullptr).flow = Instruction::Flow::Return;
    } else {
      for (; token != ";"; take(","))
        statement.operands.push_back(parseOperand());
      if (!decodeMove(statement) && !decodeAccess(statement) && !decodeConversion(statement) &&
          !decodeCollective(statement) && !decodeFloat(statement) && !decodeInteger(statement))
        statement.reject();
    }
    if (!statement.modifiers.empty())
      statement.reject();
  }

  void parseCall(Statement &statement) {
    Function::Call call;
    auto parseVariables = [&](std::vector<Variable> &list) {
      parseList([&] {
        auto found = variables.find(word());
        if (found == variables.end() || found->second.space != Space::Local)
          statement.reject();
        list.push_back(found->second);
      });
    };
    parseVariables(call.results);
    take(",");
    auto callee = program.functions.find(word());
    take(",");
    parseVariables(call.arguments);
    if (callee == program.functions.end() || callee->second.isKernel ||
        callee->second.parameters.size() != call.arguments.size() ||
        callee->second.results.size() != call.results.size())
      fail("a call does not match a declared function");
    call.callee = &callee->second;
    Instruction &made = statement.emit(nullptr);
    made.flow = Instruction::Flow::Call;
    made.immediate = function->calls.size();
    function->calls.push_back(std::move(call));
  }

  Statement::Operand parseOperand() {
    Statement::Operand operand;
    operand.isNegated = take("!");
    Name closing = take("{") ? "}" : take("[") ? "]" : "";
    do
      operand.parts.push_back(parseValue(operand.offset));
    while (take(closing == "}" ? "," : "|"));
    if (take("+"))
      operand.offset += number();
    if (!closing.empty())
      expect(closing);
    return operand;
  }

  Register parseValue(int64_t &offset) {
    if (atNumber())
      return constantIn(*function, number());
    Name name = word();
    if (!name.starts_with('%')) {
      if (auto found = sharedByAll.find(name); found != sharedByAll.end())
        if (!variables.contains(name))
          place(found->second, Space::Shared);
      if (auto found = globals.find(name); found != globals.end())
        return constantIn(*function, found->second);
    }
    auto variable = variables.find(name);
    if (variable == variables.end())
      return registerNamed(name);
    offset = variable->second.address;
    return variable->second.space == Space::Local ? Frame : Zero;
  }

  Register registerNamed(Name name) {
    if (auto found = registers.find(name); found != registers.end())
      return found->second;
    if (name == "_" || name == "%laneid")
      return name == "_" ? Sink : LaneId;
    if (name == "WARP_SZ")
      return constantIn(*function, warpSize);
    static constexpr std::pair<Name, Register> shapes[] = {
        {"%tid.", ThreadId}, {"%ntid.", BlockSize}, {"%ctaid.", BlockId}, {"%nctaid.", GridSize}};
    for (auto [prefix, first] : shapes)
      if (name.starts_with(prefix) && name.back() >= 'x' && name.back() <= 'z')
        return first + (name.back() - 'x');
    for (Name unknown : {"%lanemask", "%clock", "%warpid", "%smid", "%globaltimer", "%nsmid"})
      if (name.starts_with(unknown))
        fail("the simulator does not know `" + std::string(name) + "`");
    if (!name.starts_with('%'))
      fail("`" + std::string(name) + "` is not declared");
    return registers[name] = function->registers++;
  }

  Program &program;
  std::unordered_map<Name, Address> globals;
  std::unordered_map<Name, Declaration> sharedByAll;

  Function *function = nullptr;
  std::unordered_map<Name, Variable> variables;
  std::unordered_map<Name, Register> registers;
  std::unordered_map<Name, size_t> labels;
  std::vector<std::pair<size_t, Name>> branches;
};

} // namespace

static uint64_t stackBytesOf(const Function &function,
                             std::map<const Function *, uint64_t> &known) {
  if (!function.isDefined)
    Lexer::fail("the function " + function.name + " is called but not defined");
  if (auto [entry, isNew] = known.try_emplace(&function, recursionBytes); !isNew)
    return entry->second;
  uint64_t deepest = 0;
  for (const Function::Call &call : function.calls)
    deepest = std::max(deepest, stackBytesOf(*call.callee, known));
  return known[&function] = function.frameBytes + deepest;
}

Program::Program(std::string_view ptx) {
  Parser(*this, ptx).parse();
  std::map<const Function *, uint64_t> stacks;
  for (auto &[name, kernel] : functions) {
    if (!kernel.isKernel)
      continue;
    kernel.stackBytes = stackBytesOf(kernel, stacks);
    auto require = [&](uint64_t bytes, uint64_t most, const char *what) {
      if (bytes > most)
        Lexer::fail("the kernel " + kernel.name + " has " + std::to_string(bytes) + " bytes of " +
                    what + ", and a GPU allows " + std::to_string(most));
    };
    require(kernel.sharedBytes, mostSharedBytes, "shared memory");
    require(kernel.parameterBytes, mostParameterBytes, "parameters");
    require(kernel.stackBytes, mostLocalBytes, "local memory");
  }
}

} // namespace refluent::gpu::sim
